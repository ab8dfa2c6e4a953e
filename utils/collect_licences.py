"""Copies the licence of each conda package that has one of the named files.

usage: collect_licences.py ENVIRONMENT TARGET FILE...
"""

import json
import shutil
import sys
from pathlib import Path


def main(environment: str, target: str, *files: str) -> None:
    wanted = {Path(each).name for each in files}
    covered: set[str] = set()
    for record in Path(environment, "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        # The compiler has copies of its libraries, which are not bundled.
        own = wanted & {
            Path(each).name
            for each in package["files"]
            if each.startswith("include/") or Path(each).parent == Path("lib")
        }
        if not own:
            continue
        place = Path(target, package["name"])
        texts = Path(package["extracted_package_dir"], "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, place)
        for each in package["files"]:
            if each.startswith("share/licenses/"):
                place.mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(environment, each), place)
        if place.is_dir():
            covered |= own
            facts = (package[key] for key in ("version", "license"))
            (place / "ORIGIN").write_text("\n".join(facts) + "\n")
    if missing := wanted - covered:
        sys.exit(f"error: no licence was found for {', '.join(missing)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
