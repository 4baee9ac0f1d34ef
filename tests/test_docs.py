import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_command_reference_is_current():
    tool = runpy.run_path(ROOT / "tools" / "write_commands.py")
    assert tool["PAGE"].read_text() == tool["render"](), "run: python tools/write_commands.py"


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("weights/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
