"""Benchmarks known by name, and where their files come from."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from udg_tutorial.data.cache import cache_folder
from udg_tutorial.errors import UdgError

HUB = "https://huggingface.co/datasets"


@dataclass(frozen=True)
class File:
    """A parquet file: its place under ``UDG_DATA``, and its public source."""

    local_path: str
    url: str
    sha256: str

    def local_copy(self) -> Path | None:
        """The file under ``UDG_DATA``, if it is there."""
        folder = os.environ.get("UDG_DATA")
        path = Path(folder or "").expanduser() / self.local_path
        return path.resolve() if folder and path.is_file() else None

    def download(self) -> Path:
        """The file in the cache, fetched if need be."""
        path = cache_folder() / "downloads" / self.local_path
        if not path.is_file():
            try:
                # pooch checks the hash before it moves the file into place.
                pooch.retrieve(self.url, self.sha256, path.name, path.parent, progressbar=True)
            except (OSError, ValueError) as error:
                raise UdgError(
                    f"Could not download {self.url}: {error}\nGet the file by hand, save it as "
                    f"FOLDER/{self.local_path} and set the variable UDG_DATA to FOLDER."
                ) from error
        return path


@dataclass(frozen=True)
class Benchmark:
    """A public data set. `symbols` is as for a `DomainSet`."""

    summary: str
    files: tuple[File, ...]
    classes: tuple[str, ...]
    symbols: bool = False

    def fetch(self) -> tuple[list[Path], str]:
        """Return the files and which copy they are. A local copy counts only if it is whole."""
        local = [path for file in self.files if (path := file.local_copy())]
        if len(local) == len(self.files):
            return local, "local copy"
        return [file.download() for file in self.files], "public download"


def _train_and_test(name: str, folder: str, *hashes: str) -> tuple[File, ...]:
    return tuple(
        File(f"{name}/{part}.parquet", f"{HUB}/{folder}/{part}-00000-of-00001.parquet", sha256)
        for part, sha256 in zip(("train", "test"), hashes, strict=True)
    )


CATALOGUE = {
    "pacs": Benchmark(
        "9,991 pictures of 7 classes as photo, art_painting, cartoon and sketch "
        "(Li et al. 2017); 191 MB",
        (
            File(
                "pacs/train.parquet",
                f"{HUB}/flwrlabs/pacs/resolve/394113073258ead631f617d2e13bb377c0715c4b/data/"
                "train-00000-of-00001.parquet",
                "4fc041ee92eec6043fe6e2859e8bdd138e5f958bc621afd153879812cbe65ff5",
            ),
        ),
        ("dog", "elephant", "giraffe", "guitar", "horse", "house", "person"),
    ),
    "mnist": Benchmark(
        "70,000 handwritten digits as train and test (LeCun et al. 1998); 18 MB",
        _train_and_test(
            "mnist",
            "ylecun/mnist/resolve/77f3279092a1c1579b2250db8eafed0ad422088c/mnist",
            "f2c01285a9f89399335b00ee4e8d499dc4e46db5e39c74903ce5618d895eb3bf",
            "d49fcf556ce25b002b302e318ce4a11098bbfe5d4499c3f35d7c72297c52374b",
        ),
        tuple("0123456789"),
        symbols=True,
    ),
    "cifar10": Benchmark(
        "60,000 small photos of 10 classes as train and test (Krizhevsky 2009); 144 MB",
        _train_and_test(
            "cifar10",
            "uoft-cs/cifar10/resolve/0b2714987fa478483af9968de7c934580d0bb9a2/plain_text",
            "8428b53a88a11ac374111006708df51469e315a22ac6d66470afd9c78d2ae883",
            "841389e6f2d64f28bf17310e430aebac20ec3ba611a3c5e231dc93c645ce84de",
        ),
        tuple("airplane automobile bird cat deer dog frog horse ship truck".split()),
    ),
}
