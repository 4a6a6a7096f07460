"""The container tests whose outcome depends on the engine, on Docker. One daemon serves all."""

# ruff: noqa: F401
import pytest

from runners.test_container import (
    in_the_image,
    test_a_limit_that_the_engine_enforces_is_named,
    test_a_link_in_place_of_the_result_is_not_followed,
    test_an_upload_reaches_nothing_outside_its_container,
)
from runners.test_engine import (
    owner,
    test_a_cancel_does_not_wait_for_a_snapshot_which_still_goes,
    test_a_job_gets_routes_that_it_has_no_right_to_change,
    test_a_snapshot_goes_though_the_client_hides_untagged_images,
    test_copied_files_belong_to_root_whoever_owns_them_here,
    test_the_hosts_network_is_left_alone_and_doctor_says_so,
)
from runners.test_engine_disk import own_name, test_only_idle_volumes_with_our_label_go
from support.dockerd import docker_with


@pytest.fixture(scope="module")
def engine(usual_engine, image, tmp_path_factory):
    if usual_engine == "docker":
        pytest.skip("the other container tests already run on this machine's Docker")
    with docker_with(image, tmp_path_factory.mktemp("bin")):
        yield "docker"
