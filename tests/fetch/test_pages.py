"""Index pages, as the command line and the farm both read them."""

import hashlib

import pytest
from packaging.requirements import Requirement

from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.indexes import Indexes
from support.projects import write_files

PAGE = f"""
<a href="../../fast-1.0.tar.gz#sha256={hashlib.sha256(b"one").hexdigest()}"
   data-upload-time="1970-01-02T00:00:00Z">fast-1.0.tar.gz</a>
<a href="../../fast-2.0.tar.gz" data-yanked>fast-2.0.tar.gz</a>
<a href="../../faster-3.0.tar.gz">another project's</a>
<a href="../">up</a>
"""


@pytest.mark.parametrize("place", ["index", "page", "folder"])
def test_a_page_on_disk_gives_hashes_times_and_a_yank_with_no_reason(tmp_path, place):
    write_files(tmp_path, {"simple/fast/index.html": PAGE, "fast-1.0.tar.gz": "one"})
    settings = {
        "index": IndexSettings(index_url=(tmp_path / "simple").as_uri()),
        "page": IndexSettings(no_index=True, find_links=(f"{tmp_path}/simple/fast/index.html",)),
        "folder": IndexSettings(no_index=True, find_links=(f"{tmp_path}/simple/fast",)),
    }[place]
    with Indexes(settings) as indexes:
        release = indexes.release(Requirement("fast"))
        assert (release.version, release.sdist.uploaded_at) == ("1.0", 86400)
        assert indexes.download(release.sdist, tmp_path / "got").read_text() == "one"
        assert indexes.release(Requirement("fast==2.0")).is_yanked

        (tmp_path / "fast-1.0.tar.gz").write_text("changed")
        with pytest.raises(InputError, match="not the hash stated"):
            indexes.download(release.sdist, tmp_path / "got")
        with pytest.raises(InputError, match="No usable release"):
            indexes.release(Requirement("absent"))
