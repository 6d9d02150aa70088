"""Datasets on Hugging Face: only the Vietnamese shards of the wanted split are downloaded."""

import re
from pathlib import Path

from tieng.corpus.roles import Role, pick_split
from tieng.errors import TiengError

VIETNAMESE = {"vi", "vie", "vietnamese"}
# A dataset with many languages has some of these.
OTHER_LANGUAGES = {"en", "eng", "english", "fr", "fra", "french", "de", "deu", "german", "es", "spa"} | {
    "zh", "cmn", "chinese", "th", "tha", "thai", "ja", "jpn", "japanese", "ko", "kor", "korean"
}  # fmt: skip


def download_dataset(dataset: str, role: Role | None) -> tuple[Path, ...]:
    import huggingface_hub as hub
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        files = [
            name for name in hub.list_repo_files(dataset, repo_type="dataset") if name.endswith(".parquet")
        ]
        chosen = pick_split(_pick_vietnamese(sorted(files), dataset), role, dataset)
        shards = tuple(Path(hub.hf_hub_download(dataset, name, repo_type="dataset")) for name in chosen)
    except TiengError:
        raise
    except GatedRepoError:
        raise TiengError(
            f"the dataset {dataset} is gated: accept its terms at https://huggingface.co/datasets/{dataset}, "
            "log in with `hf auth login`, and run the same command again"
        ) from None
    except RepositoryNotFoundError:
        raise TiengError(
            f"{dataset} is neither a path nor a public Hugging Face dataset; "
            "check the spelling, or log in with `hf auth login` if it is private"
        ) from None
    except Exception as error:  # noqa: BLE001 (the hub's network errors change with its HTTP library)
        cause = str(error).strip().partition("\n")[0]
        raise TiengError(
            f"{dataset} is neither a path nor a Hugging Face dataset within reach ({cause})"
        ) from None
    if not shards:
        raise TiengError(f"the dataset {dataset} has no Parquet files; download it and give its folder")
    return shards


def _pick_vietnamese(files: list[str], dataset: str) -> list[str]:
    words = {name: set(re.split(r"[\W_]", name.lower())) for name in files}
    others = OTHER_LANGUAGES & set().union(*words.values())
    vietnamese = [name for name in files if words[name] & VIETNAMESE]
    if len(others) > 1 and not vietnamese:
        raise TiengError(f"the dataset {dataset} has several languages, and no part is named for Vietnamese")
    has_own_folder = any(re.search(r"(?i)(^|/)vie?([_-](vn|latn))?/", name) for name in vietnamese)
    return vietnamese if vietnamese and (others or has_own_folder) else files
