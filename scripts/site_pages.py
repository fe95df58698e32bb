"""MkDocs' hooks: the pages that come from outside docs/, their links, and the formulas."""

import os
import re
import subprocess
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "build-doxygen"
LANGUAGES = {".c": "c", ".cpp": "cpp", ".cu": "cuda", ".f90": "fortran", ".py": "python"}
EXAMPLES = [path for path in sorted(ROOT.glob("examples/**/*")) if path.suffix in LANGUAGES]

PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "LICENSE": "licence.md",
} | {path: f"source/{path.relative_to(ROOT / 'examples')}.md" for path in EXAMPLES}
"""The page of each file outside docs/."""

MODULES = ["farfold", "farfold.mpi", "farfold.fmm3d", "farfold.exafmm", "farfold.ase"]
LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")
FORMULA = re.compile(r"^```math\n(.*?)\n```$", re.MULTILINE | re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path, page in PAGES.items():
        text = path.read_text(encoding="utf-8")
        if path.suffix in LANGUAGES:
            text = f"# {path.relative_to(ROOT)}\n\n```{LANGUAGES[path.suffix]}\n{text}```\n"
        files.append(File.generated(config, page, content=text))
    for module in MODULES:
        files.append(File.generated(config, f"api/{module}.md", content=f"::: {module}"))
    subprocess.run(["doxygen", "docs/Doxyfile"], cwd=ROOT, check=True)
    for path in HEADERS.rglob("*.*"):
        page = str(path.relative_to(HEADERS))
        files.append(File.generated(config, page, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written for the repository. One that leads to no page stays, and so is an error."""
    name = page.file.src_uri
    origins = {there: path for path, there in PAGES.items()}
    folder = origins.get(name, ROOT / "docs" / name).parent

    def relink(link: re.Match[str]) -> str:
        target = (folder / link[0]).resolve()
        if target.is_relative_to(ROOT / "docs"):
            return os.path.relpath(target, (ROOT / "docs" / name).parent)
        return PAGES.get(target, link[0])

    def typeset(formula: re.Match[str]) -> str:
        return f'<div class="formula">{convert(formula[1], display="block")}</div>'

    if name.startswith("source/"):
        return markdown
    return FORMULA.sub(typeset, LINK.sub(relink, markdown))
