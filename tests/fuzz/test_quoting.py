"""In a command of any build, bash prints an awkward value just where it would print a plain word."""

import re
import subprocess

from hypothesis import strategies as st

from tests.fuzz.fuzzing import fuzzer, joined
from tui_bench.profile.problems import BadValueError
from tui_bench.profile.templates.template import command_template

# ¦ parts the choices. A name stands for one of its own, VALUE for the value, TAG for a word of its own.
GRAMMAR = {
    "COMMAND": r"""
        say WORD ¦ say WORD WORD ¦ say x WORD>&1 ¦ NOISE; COMMAND ¦ COMMAND⏎COMMAND ¦ ( COMMAND⏎)
        ¦ { COMMAND⏎} ¦ if true; then COMMAND⏎fi ¦ true && COMMAND ¦ say \⏎ WORD
        ¦ case a in a) COMMAND⏎;; esac ¦ case a in (b|a) COMMAND⏎;; esac ¦ case WORD in *) COMMAND⏎esac
        ¦ for x in WORD; do say "$x"; done ¦ fTAG() { COMMAND⏎}; fTAG ¦ function fTAG { COMMAND⏎}; fTAG
        ¦ x=WORD; say "$x" ¦ x=(WORD WORD); say "${x[@]}" ¦ export x=WORD; say "$x" ¦ x=WORD printenv x
        ¦ # it's "VALUE `⏎COMMAND ¦ say a # VALUE ('⏎COMMAND ¦ cat <<<WORD ¦ cat <(COMMAND⏎)
        ¦ cat <<TAG⏎.BODY⏎TAG⏎: ¦ cat <<'TAG'⏎."VALUE'$(⏎TAG⏎: ¦ cat <<-TAG; say WORD⏎⇥.BODY⏎⇥TAG⏎:
        ¦ [[ VALUE == VALUE ]] && COMMAND ¦ [[ a && VALUE =~ ^VALUE$ ]] && COMMAND ¦ say {WORD,WORD}
        ¦ for ((i = 0; i < 1; i++)); do COMMAND⏎done ¦ say $((2 << {{ 1 }})) WORD ¦ say `say VALUE`
        ¦ x=([1]=WORD); say "${x[1]}" ¦ declare -A m=([VALUE.]=a); say "${!m[@]}" ¦ ((say WORD) | cat)
        ¦ true | COMMAND ¦ ! ! COMMAND ¦ until COMMAND⏎do break; done ¦ case .VALUE in .VALUE) COMMAND⏎esac
        ¦ x=(a # it's⏎WORD); say "${x[1]}" ¦ x+=WORD; say "$x"; x= ¦ 2>&1 x=WORD printenv x
        ¦ cat <<\TAG <<.TAG⏎'⏎TAG⏎.BODY⏎.TAG⏎: ¦ x=VALUE.; say "${x#VALUE}" ¦ set -- WORD; say "$@"
    """,
    "NOISE": r"""
        true ¦ : a#b ¦ : \' \" ¦ : $# $$ ${#E} $? ¦ : `: "'"` ¦ : case ¦ : ${E#'}'} ¦ ((1 << 2)) ¦ : $'\''
        ¦ : esac ¦ : [[ ¦ : "$(: ")")" ¦ : ${E:-#} ¦ : $(: a)#b ¦ [[ a < b ]] ¦ : <(:)#b
    """,
    "WORD": r"""
        VALUE ¦ a ¦ WORDWORD ¦ 'VALUE' ¦ '"$(VALUE' ¦ "QUOTED" ¦ $'\'VALUE' ¦ $"QUOTED" ¦ ${U:-WORD}.
        ¦ $EVALUE ¦ a=VALUE ¦ a:VALUE ¦ \ VALUE ¦ $E\⏎VALUE ¦ ~/VALUE
    """,
    "QUOTED": r"""
        VALUE ¦ QUOTEDQUOTED ¦ 'VALUE' ¦ \"VALUE ¦ $(COMMAND⏎echo .) ¦ $EVALUE ¦ #VALUE ¦ ${U:-VALUE}
        ¦ ${U:-"QUOTED"} ¦ ${U:-${U-VALUE}} ¦ ${D:+VALUE} ¦ ${D/./VALUE} ¦ $((say WORD) )
    """,
    "BODY": r"""VALUE ¦ BODYBODY ¦ "VALUE' ¦ $(say WORD) ¦ ${U:-VALUE} ¦ ⏎.VALUE. ¦ \⏎.VALUE ¦ #VALUE""",
}
SYNTAX = [
    *" \t\n'\"\\$`!#&*()[]{}|;<>?~=%-,:@+.\ré",
    *("$(exit 9)", "`exit 9`", "${D}", "$D", "\\\n", "{a,b}", "1..3", "7", "if", "a", "<(", "EOF", "]]"),
]
PLAIN = "zq"
PRELUDE = "say() { printf '<%s>' \"$@\"; }; D=. E=\n"


def expand(text, choose, depth=0):
    """Deep down it takes each rule's first choice, so that it ends."""

    def rule(found):
        choices = [choice.strip() for choice in GRAMMAR[found[0]].split("¦")]
        return expand(choose(choices) if depth < 4 else choices[0], choose, depth + 1)

    return re.sub("|".join(GRAMMAR), rule, text.replace("TAG", f"EOF{depth}"))


@st.composite
def commands(draw):
    command = expand("COMMAND", lambda choices: draw(st.sampled_from(choices)))
    return command.replace("VALUE", "{{ v }}").replace("⏎", "\n").replace("⇥", "\t")


def printed(source, value):
    template = command_template(source, ["v"])
    command = template.render(*[value] * len(template.reads))
    done = subprocess.run(["bash", "-c", PRELUDE + command], capture_output=True, stdin=subprocess.DEVNULL)
    return (done.stdout + done.stderr).decode(errors="replace"), command


@fuzzer(lambda: st.tuples(commands(), joined(SYNTAX, 4)), examples=300)
def test_a_value_stays_text(drawn):
    source, value = drawn
    try:
        found, command = printed(source, value)
        expected, _ = printed(source, PLAIN)
    except BadValueError:
        return  # Refusing a value is as safe as quoting it.
    if "bash: " not in expected:  # The grammar also gives a few commands that bash does not take.
        assert found == expected.replace(PLAIN, value), command


def test_an_apostrophe_in_an_array_inside_a_substitution():
    assert printed('cat <(x=({{ v }} a); say "${x[@]}"\n)', "'")[0] == "<'><a>"
