# shellcheck shell=bash
# Bash completion for papifast(1).

_papifast_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_papifast_flags() {
    case $1 in
    run) echo --stats --interval --tag ;;
    report) echo --format --by --weight --slow --phases --trend ;;
    top) echo --interval --count --segments ;;
    collect) echo --stats --segments ;;
    compare)
        echo --format --confidence --fail-on-regression --tolerance --latency \
            --higher-is-better --decimal --column --against --runs --times-only --keep
        ;;
    sweep) echo --events --against --runs --format --stats --tag --papi ;;
    doctor) echo --format --papi ;;
    qualify) echo --format --time --runs ;;
    esac
}

# Completes the value of a flag; fails if the flag takes none.
_papifast_value() {
    case $1:$2 in
    report:--format) _papifast_offer -W 'table csv json hlog html' ;;
    compare:--format | sweep:--format) _papifast_offer -W 'table csv json html' ;;
    doctor:--format | qualify:--format) _papifast_offer -W 'text json' ;;
    *:--by) _papifast_offer -W 'thread process rank region thread,region process,region rank,region' ;;
    *:--weight) _papifast_offer -W 'count time' ;;
    *:--latency) _papifast_offer -W 'median mean p99' ;;
    *:--decimal) _papifast_offer -W 'point comma' ;;
    *:--stats | *:--segments | *:--keep) compopt -o dirnames 2>/dev/null ;;
    *:--papi) compopt -o default 2>/dev/null ;;
    *:--interval | *:--tag | *:--slow | *:--trend | *:--count | *:--time | *:--events) ;;
    *:--confidence | *:--tolerance | *:--runs | *:--column | *:--against) ;;
    *) return 1 ;;
    esac
    return 0
}

_papifast() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} index
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _papifast_offer -W 'run report top collect compare sweep doctor qualify --help --version'
        return
    fi
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)); then
            _papifast_offer -c
        else
            compopt -o default 2>/dev/null
        fi
        return
    done

    # Bash splits --flag=value into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    _papifast_value "$command" "$previous" && return
    if [[ $current == -* || $command == top || $command == collect ]]; then
        _papifast_offer -W "$(_papifast_flags "$command") --help"
    else
        compopt -o default 2>/dev/null
    fi
}

complete -F _papifast papifast
