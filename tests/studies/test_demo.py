import re
import shlex

import nisure
from nisure.cli import main
from nisure.studies import demo, demo_inputs


def test_the_demo_finds_the_truth_and_its_commands_run_again(tmp_path, capsys, monkeypatch):
    # The fewest people that make a model, since each pair of scans takes time.
    monkeypatch.setattr(demo_inputs, "N_HEALTHY", 60)
    monkeypatch.setattr(demo_inputs, "N_HEALTHY_VISITORS", 1)
    monkeypatch.setitem(demo.COMMANDS, "normative", demo.COMMANDS["normative"].replace("0.01", "0.025"))
    monkeypatch.chdir(tmp_path)
    main(["demo", "--out", "my demo"])
    commands = [line for line in capsys.readouterr().out.splitlines() if line.startswith("nisure ")]
    folder = tmp_path / "my demo"
    assert [comparison for comparison in nisure.load(folder).comparisons if not comparison.agrees] == []
    assert nisure.load(folder / "normative").detector == "cvae"
    links = set(re.findall(r'<a href="([^"]+)"', (folder / "index.html").read_text()))
    assert len(links) == 5
    assert all((folder / link).is_file() for link in links)

    assert len(commands) == 6
    for words in map(shlex.split, (commands[0], commands[-1])):
        out = words[words.index("--out") + 1]
        before = nisure.load(out).verdict
        main(words[1:])
        assert nisure.load(out).verdict == before


def test_without_torch_the_demo_uses_the_zmap_and_says_so(monkeypatch):
    monkeypatch.setattr(demo, "has_extra", lambda module: module != "torch")
    notes = []
    assert demo.demo_commands(notes)["normative"].endswith("--detector zmap")
    assert "PyTorch is not installed" in notes[0]
