"""Which file an installer takes from a project's listing, and why."""

from collections.abc import Iterable
from contextlib import suppress

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.index import Choice, ChoiceQuery
from allwheel._api.versions import pinned
from allwheel._cpu.levels import ARCHS
from allwheel._fetch.pages import ListedFile
from allwheel._model.target import Target, allows, minor_of
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.farm import Farm
from allwheel_service.index.listing import Listing, OurWheel

_NO_PIN = ChoiceQuery()


def targets_of(farm: Farm, session: Session, name: str) -> list[Target]:
    """Those that a project's builds were for, or else the farm's usual ones."""
    jobs = select(JobRow.python, JobRow.arch).join(BuildRow).where(BuildRow.project == name)
    built = [Target(*each) for each in session.execute(jobs.distinct())]
    usual = [Target(python, ARCHS[0]) for python in farm.settings.pythons]
    return sorted(built or usual, key=lambda each: (each.arch, minor_of(each.python), each.python))


def choices(
    listing: Listing, targets: Iterable[Target], query: ChoiceQuery = _NO_PIN
) -> list[Choice]:
    """What an installer gets on each target, if the farm is its only index."""
    wanted = SpecifierSet(str(pinned(query.version)) if query.version else "")
    shown = listing.releases(for_uv=query.installer == "uv")
    answers = []
    for target in dict.fromkeys(Target(query.python or t.python, t.arch) for t in targets):
        usable = {}
        for each in sorted(wanted.filter(shown, prereleases=True), reverse=True):
            usable[each] = _usable(shown[each], target, query)
            # No lower version can win, and an open page asks this of every follow each second.
            if not (each.is_prerelease or all(file.yanked for file in usable[each])):
                break
        # For pip, but not for uv, even a yanked release rules out the pre-releases.
        counts_yanked = query.installer == "pip" or query.version
        known = (v for v in usable if any(counts_yanked or not file.yanked for file in usable[v]))
        versions = sorted(wanted.filter(known), reverse=True)
        offered = [(version, file) for version in versions for file in usable[version]]
        good = [(version, file) for version, file in offered if not file.yanked]
        # Only a pin takes a yanked file, and only if there is no other.
        version, file = next(iter(good or (offered if query.version else [])), (None, None))
        ours = [each for each in listing.wheels if wanted.contains(each.version, prereleases=True)]
        answers.append(_explained(listing.name, target, version, file, ours))
    return answers


def _usable(files: list[ListedFile], target: Target, query: ChoiceQuery) -> list[ListedFile]:
    """Those of one version's files that install on the target, the preferred first."""
    fitting = {file.filename: file for file in files if _fits(file, target, query)}
    wheels = (name for name, file in fitting.items() if file.is_wheel)
    ranking = target.preferred(wheels, by_uv=query.installer == "uv")
    return [*map(fitting.__getitem__, ranking), *(f for f in fitting.values() if not f.is_wheel)]


def _fits(file: ListedFile, target: Target, query: ChoiceQuery) -> bool:
    cut_off = query.uploaded_before
    if cut_off and not (file.uploaded_at and file.uploaded_at < cut_off.timestamp()):
        return False
    with suppress(InvalidSpecifier):
        return allows(SpecifierSet(file.requires_python or ""), target.python)
    return True


def _explained(
    name: str,
    target: Target,
    version: Version | None,
    file: ListedFile | None,
    wheels: list[OurWheel],
) -> Choice:
    """The choice of `file`, with the state of the wheel of ours that comes nearest."""
    by_name = {
        each.row.filename: each for each in wheels if each.version >= (version or each.version)
    }
    taken = by_name.get(file.filename) if file else None
    fitting = map(by_name.__getitem__, target.preferred(by_name))
    nearest = taken or max(fitting, key=lambda w: (w.version, w.state == "offered"), default=None)
    if taken:
        said = f"Installers get the farm's wheel of {version}, from build {taken.row.build_id}."
    elif file:
        said = (
            f"Installers get the upstream's {'wheel' if file.is_wheel else 'source'} of {version}."
        )
    else:
        said = "Installers find nothing to install."
    subject = f" The farm's wheel of {nearest.version}" if nearest else ""
    if nearest and nearest.state != "offered":
        verb = "is yanked" if taken or nearest.state == "yanked" else "is passed over"
        code, why = str(nearest.state), f"{subject} {verb}. {nearest.reason}".rstrip()
    elif taken:
        code, why = "ours", ""
    elif nearest and nearest.version == version:
        code, why = "outranked", f"{subject} is outranked by its tags."
    else:
        code, why = "not_built", " The farm has no wheel to take its place." if file else ""
    return Choice.model_validate(
        {
            "project": name,
            "python": target.python,
            "arch": target.arch,
            "version": version and str(version),
            "filename": file and file.filename,
            "build_id": taken and str(taken.row.build_id),
            "code": code,
            "reason": said + why,
        }
    )
