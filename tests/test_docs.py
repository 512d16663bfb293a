import re
from pathlib import Path

import pytest

from docs.generate import filled

ROOT = Path(__file__).parent.parent
PAGES = sorted((ROOT / "docs").rglob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_tables_are_current_and_examples_run(page):
    text = page.read_text(encoding="utf-8")
    assert filled(page) == text, "run python docs/generate.py"
    names = {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)


def test_links_lead_somewhere_and_every_method_has_a_page(method):
    assert f"docs/methods/{method}.md" in (ROOT / "README.md").read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *PAGES]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
