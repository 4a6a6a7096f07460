"""What a job does about CUDA: whether its container gets nvcc, and what the report says of device code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from allwheel._driver.protocol import NVCC, Binary, Finding, VerifyPlan
from allwheel._model.options import Configuration
from allwheel._model.report import DeviceCode
from allwheel._wheel.device_code import device_code_in


@dataclass(frozen=True)
class Cuda:
    has_sources: bool
    is_asked_for: bool
    published: DeviceCode | None

    @property
    def may_be_used(self) -> bool:
        return self.has_sources or self.is_asked_for

    def added_to(self, plan: VerifyPlan) -> VerifyPlan:
        installs = self.is_asked_for and plan.workspace.in_container
        workspace = replace(plan.workspace, may_use_cuda=self.may_be_used, install_nvcc=installs)
        return replace(plan, workspace=workspace)

    def measure(
        self, wheel: Path, arch: str, binaries: list[Binary], check: Callable[[], None]
    ) -> DeviceCode | None:
        if not self.may_be_used:
            return None
        return device_code_in(
            wheel, arch, {each.path: list(each.variants.values()) for each in binaries}, check
        )

    def findings(self, ours: DeviceCode | None) -> Iterator[Finding]:
        if self.published and not ours:
            message = (
                "The published wheel has CUDA device code, and this one has none. The project's"
                " build needs nvcc, as from --system-packages nvcc, and often a switch in the"
                " environment or config-settings option."
            )
            yield Finding("device-code-lost", "", message)
        elif self.published and ours:
            advice = (
                "Name it to the project's build, as in CUDAARCHS, and use an nvcc that knows it."
            )
            for lost in (
                each for each in self.published.architectures if each not in ours.architectures
            ):
                yield Finding(
                    "device-code-lost",
                    lost,
                    f"Only the published wheel has device code for {lost}. {advice}",
                )


def cuda_of(
    root: Path,
    configuration: Configuration,
    reference: Path | None,
    arch: str,
    check: Callable[[], None],
) -> Cuda:
    has_sources = any(root.rglob("*.cu"))
    published = device_code_in(reference, arch, {}, check) if has_sources and reference else None
    is_asked_for = NVCC in (
        *configuration.options.system_packages,
        *configuration.found_system_packages,
    )
    return Cuda(has_sources, is_asked_for, published)
