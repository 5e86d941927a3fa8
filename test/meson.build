papi = cc.find_library('papi', has_headers: ['papi.h'])
gtest_main = dependency('gtest_main')
# Test drivers only start other programs: unoptimised, they compile several times faster.
test_options = ['optimization=0', 'debug=false']

foreach part : ['support', 'rigs', 'programs', 'preload', 'redirect']
  subdir(part)
endforeach

if get_option('tool')
  foreach part : ['stats', 'mpi', 'report', 'fuzz', 'analysis', 'sweep', 'doctor', 'install', 'manual']
    subdir(part)
  endforeach
endif

# These use the programs of those above.
foreach part : ['hardware', 'threads', 'racing', 'ways', 'guest']
  subdir(part)
endforeach
