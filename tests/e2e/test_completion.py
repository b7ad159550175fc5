import shutil

import pytest
from harness.paths import COMMAND


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("opreg bu", ["build", "bundle"]),
        ("opreg cache l", ["list"]),
        ("opreg build fused_adam ax", ["axpy"]),
        ("opreg build --json --a", ["--arch", "--all-variants"]),
        ("opreg build -j 2 --arch sm_9", ["sm_90"]),
        ("opreg build --arch sm_80,sm_9", ["sm_80,sm_90"]),
        ("opreg test axpy --device e", ["emu"]),
        ("opreg report --format d", ["ds_report"]),
        ("opreg load --device 0 ax", ["axpy"]),
        ("opreg load axpy ax", []),
        ("opreg bundle create ax", []),
        ("opreg bundle create out.bundle ax", ["axpy"]),
        ("opreg inspect ", []),
        ("opreg completion z", ["zsh"]),
        ("opreg nonsense ", []),
        ("opreg", []),
    ],
)
def test_a_line_gets_the_words_that_may_end_it(opreg, write_op, line, words):
    write_op()
    assert opreg.json("completion", "--line", line)["words"] == words


ASKS = {
    "bash": 'eval "$(opreg completion bash)"; COMP_LINE="opreg info ax --json"'
    ' COMP_POINT=13 _opreg; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() {}; compadd() { echo $2 }; eval "$(opreg completion zsh)";'
    " words=(opreg info ax) CURRENT=3 PREFIX=ax; _opreg",
    "fish": 'opreg completion fish | source; complete -C "opreg info ax"',
}


@pytest.mark.parametrize("shell", ASKS)
def test_a_shell_completes_an_op(sandbox, write_op, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    write_op()
    path = f"{COMMAND.parent}:{sandbox.env['PATH']}"
    assert sandbox.run(shell, "-c", ASKS[shell], PATH=path).stdout.split() == ["axpy"]


def test_an_unknown_shell_is_refused(opreg):
    assert "bash, zsh or fish" in opreg("completion", "tcsh", status=2).stderr
