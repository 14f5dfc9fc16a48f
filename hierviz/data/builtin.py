"""The data sets that have names: the sample, and those that are downloaded on request."""

from dataclasses import dataclass
from pathlib import Path

from hierviz.data.spec import SAMPLE
from hierviz.errors import InputError
from hierviz.progress import Progress, no_progress

SAMPLE_FILE = Path(__file__).parent / "sample" / "fashion.npz"
FASHION_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
    "Ankle boot",
)  # fmt: skip
OBESITY_TARGET = "NObeyesdad"


@dataclass(frozen=True)
class Download:
    description: str
    size: str
    credit: str
    suffix: str = ".npz"


DOWNLOADS = {
    "fashion-mnist": Download(
        "70,000 grey pictures of clothes in 10 classes", "31 MB", "Xiao, Rasul and Vollgraf 2017"
    ),
    "cifar10": Download("60,000 small photographs in 10 classes", "170 MB", "Krizhevsky 2009"),
    "cifar100": Download("60,000 small photographs in 100 classes", "170 MB", "Krizhevsky 2009"),
    "obesity": Download(
        "A table of 2,111 rows in 7 weight classes",
        "under 1 MB",
        "Palechor and de la Hoz Manotas 2019, UCI",
        ".csv",
    ),
}


def download_path(name: str, cache: Path) -> Path:
    return cache / "downloads" / f"{name}{DOWNLOADS[name].suffix}"


def builtin_file(
    name: str, cache: Path, progress: Progress = no_progress, *, download: bool = False
) -> Path:
    if name == SAMPLE:
        return SAMPLE_FILE
    if name not in DOWNLOADS:
        raise InputError(
            f"There is no file or folder '{name}'. Check the path, or use a built-in name: "
            f"{', '.join([SAMPLE, *DOWNLOADS])}."
        )
    path = download_path(name, cache)
    if not path.exists():
        if not download:
            raise InputError(
                f"'{name}' has not been downloaded ({DOWNLOADS[name].size}). Fetch it with "
                f"'hierviz data {name} --download', or under 'Add your own data' on the Data page."
            )
        from hierviz.data.downloads import download_dataset

        download_dataset(name, path, progress)
    return path
