#compdef papifast

local -a commands flags
local dashes=${words[(i)--]}

if (( CURRENT == 2 )); then
    commands=(
        'run:run a program with papifast'
        'report:show what the PAPI calls in logs cost'
        'top:show running processes live'
        'collect:turn the statistics of dead processes into logs'
        'compare:say whether a difference is real'
        'sweep:count other events in the regions of a program'
        'doctor:say whether papifast will work here, and by how much'
        'qualify:test the counters of this node thoroughly'
    )
    if [[ $PREFIX == -* ]]; then
        _arguments '--help[show help]' '--version[show the version]'
    else
        _describe command commands
    fi
    return
fi

if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

case $words[2] in
run) flags=(
    '--stats=[write a log for each process]:directory:_directories'
    '--interval=[log histograms this often]:time:'
    '*--tag=[label the logs]:name=value:'
    '*::program:_normal'
    ) ;;
report) flags=(
    '--format=[what to print]:format:(table csv json hlog html)'
    '--by=[split the calls and event totals]:unit:(thread process rank region thread,region process,region rank,region)'
    '--weight=[weight the histograms]:weight:(count time)'
    '--slow=[list the slowest calls]:number:'
    '--phases[report warm-up and steady state apart]'
    '--trend=[fit models against a tag]:tag:'
    '*:log:_files'
    ) ;;
top) flags=(
    '--interval=[refresh this often]:time:'
    '--count=[stop after so many refreshes]:number:'
    '--segments=[where the segments are]:directory:_directories'
    ) ;;
collect) flags=(
    '--stats=[write the logs here]:directory:_directories'
    '--segments=[where the segments are]:directory:_directories'
    ) ;;
compare) flags=(
    '--format=[what to print]:format:(table csv json html)'
    '--confidence=[of intervals and tests]:level:'
    '--fail-on-regression[exit with 1 if B is significantly slower]'
    '--tolerance=[a slowdown that is no regression]:percent:'
    '--latency=[what stands for the calls of a run]:statistic:(median mean p99)'
    '--higher-is-better[the numbers are rates]'
    '--decimal=[the decimal mark]:mark:(point comma)'
    '*--column=[read this column of the files]:name:'
    '--against=[run this too, as B]:command:'
    '--runs=[how often to run the program on each side]:number:'
    '--times-only[compare only run times]'
    '--keep=[keep the times and logs]:directory:_directories'
    '*:logs or numbers:_files'
    ) ;;
sweep) flags=(
    '*--events=[what to count]:list:'
    '--against=[run this too, as B]:command:'
    '--runs=[runs of each batch]:number:'
    '--format=[what to print]:format:(table csv json html)'
    '--stats=[keep the logs]:directory:_directories'
    '*--tag=[label the logs]:name=value:'
    '--papi=[take the events from this libpapi]:library:_files'
    '*::program:_normal'
    ) ;;
doctor) flags=(
    '--format=[what to print]:format:(text json)'
    '--papi=[test this libpapi]:library:_files'
    ':program:_files'
    ) ;;
qualify) flags=(
    '--format=[what to print]:format:(text json)'
    '--time=[repeat the checks for about this long]:time:'
    '--runs=[how often to time the program on each side]:number:'
    '*::program:_normal'
    ) ;;
esac

shift words
(( CURRENT-- ))
_arguments -S '(- *)'{-h,--help}'[show help]' $flags
