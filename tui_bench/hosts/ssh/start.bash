# Runs on the host in the user's login environment: does the host's `setup`, finds a Python, and becomes
# the relay. The client has set _tb_setup, _tb_python, _tb_state, _tb_digest and _tb_unpack above.
# The channel is on descriptors 7 and 8, out of reach of whatever the login files read and print.

_tb_tell() { printf '\n@tui-bench %s %s\n' "$1" "${2-}" >&8; }

_tb_find_python() {
    local name version seen=
    local check='import sys, zlib, sqlite3; sys.exit(sys.version_info < (3, 8))'
    local names=(python3 python3.{14..8} python {/usr,/usr/local,/opt/homebrew,/opt/conda}/bin/python3)
    names+=(~/{miniconda3,miniforge3,anaconda3}/bin/python3 /usr/libexec/platform-python)
    [[ $_tb_python ]] && names=("${_tb_python/#\~\//$HOME/}")
    for name in "${names[@]}"; do
        _tb_python=$(type -P -- "$name") || continue
        "$_tb_python" -I -S -c "$check" 2>/dev/null && return
        version=$("$_tb_python" -V 2>&1)
        seen=${seen:-"$_tb_python is ${version%%$'\n'*}"}
    done
    _tb_tell no-python "$seen"
    exit 1
}

# Whoever else can write to one of these folders could have put their own code in the agent's place.
_tb_check_own() {
    local folder fault
    for folder; do
        if [[ ! -O $folder || $(find "$folder" -prune ! -user $UID ! -user 0) ]]; then
            fault="it belongs to another user"
        elif [[ $(find "$folder/" -prune \( -perm -020 -o -perm -002 \)) ]]; then
            fault='other users may write to it (`chmod go-w` ends that)'
        else
            continue
        fi
        _tb_tell bad-state "$folder: $fault"
        exit 1
    done
}

_tb_start() {
    trap - ERR EXIT
    set +eux
    _tb_find_python
    local copy=$_tb_state/code-$UID/$_tb_digest site=
    local script=$copy/tui_bench/agent/start.py
    [[ -f $script ]] || "$_tb_python" -I -S -c "$_tb_unpack" "$_tb_state" "$copy" <&7 >&8 || exit
    _tb_check_own "$_tb_state" "${copy%/*}" "$copy"
    [[ -d /proc/self ]] && site=-S
    export -n "${!_tb_@}" # `setup` may have used `set -a`.
    exec "$_tb_python" -I $site -X utf8 "$script" relay "$_tb_state" "${LC_CTYPE-}" <&7 >&8 7<&- 8>&-
}

# The queue stays within reach when `setup` fails. What a script that it sources ignores is ignored here too.
_tb_failed() {
    if [[ -z $2 || ${FUNCNAME[1]-} != source ]]; then
        [[ -z $2 || $2 == eval*_tb_setup* ]] && set -- "$1" it || set -- "$1" "\`${2%%$'\n'*}\`"
        _tb_tell setup-failed "$2 exited with $1"
        _tb_start
    fi
}

unset TUI_BENCH_START
_tb_state=${_tb_state:-${TUI_BENCH_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}/tui-bench}}
_tb_state=${_tb_state/#\~\//}
[[ $_tb_state == /* ]] || _tb_state=$HOME/$_tb_state
_tb_tell logged-in
if [[ $_tb_setup ]]; then
    # Only bash can hand its functions on, so under another login shell `module` is missing.
    if ! type module &>/dev/null && [[ -r ${MODULESHOME-}/init/bash ]]; then . "$MODULESHOME/init/bash"; fi
    echo @tui-bench >&2 # What the login has said so far explains nothing that follows.
    trap '_tb_failed $? "$BASH_COMMAND"' ERR
    trap '_tb_failed $? ""' EXIT
    eval "$_tb_setup"$'\n:' # A last line such as `[ -d x ] && ...` may be false.
fi
_tb_start
