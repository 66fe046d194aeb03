import re
import shlex
import subprocess
import sys

import nisure
from nisure.cli import main

WITHOUT_TORCH = """
import sys

class NoTorch:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoTorch())
from nisure.cli import main
main()
"""


def test_the_demo_finds_the_truth_and_its_commands_run_again(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["demo", "--out", "my demo"])
    commands = [line for line in capsys.readouterr().out.splitlines() if line.startswith("nisure ")]
    folder = tmp_path / "my demo"
    assert all(comparison.agrees for comparison in nisure.load(folder).comparisons)
    assert nisure.load(folder / "normative").detector == "cvae"
    links = set(re.findall(r'<a href="([^"]+)"', (folder / "index.html").read_text()))
    assert len(links) == 4
    assert all((folder / link).is_file() for link in links)

    assert len(commands) == 5
    for words in map(shlex.split, commands):
        out = words[words.index("--out") + 1]
        before = nisure.load(out).verdict
        main(words[1:])
        assert nisure.load(out).verdict == before


def test_without_torch_the_demo_uses_the_zmap_and_says_so(tmp_path):
    out = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, "demo"], cwd=tmp_path, text=True)
    assert "PyTorch is not installed" in out
    assert nisure.load(tmp_path / "nisure-demo/normative").detector == "zmap"
