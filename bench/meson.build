bench_args = ['-D_GNU_SOURCE']
bench_papi = cc.find_library('papi', has_headers: ['papi.h'])
bench_dl = cc.find_library('dl', required: false)

papi_bench = executable(
  'papi_bench',
  'programs/calls.c',
  'programs/effects.c',
  'programs/events.c',
  'programs/floor.c',
  'programs/harness.c',
  'programs/main.c',
  'programs/memory.c',
  'programs/patterns.c',
  'programs/subject.c',
  'programs/trace.c',
  'programs/workloads.c',
  # On arm64 the floor jumps into a table that has no landing pads.
  c_args: bench_args + cc.get_supported_arguments('-mbranch-protection=none'),
  dependencies: [
    bench_papi,
    bench_dl,
    cc.find_library('pfm'),
    cc.find_library('m'),
    dependency('threads'),
  ],
)

bench_helpers = [
  executable('stopwatch', 'programs/stopwatch.c', c_args: bench_args),
  shared_module('by_read', 'programs/by_read.c', c_args: bench_args, dependencies: bench_dl),
]

numa = dependency('numa', required: false)
if numa.found()
  bench_helpers += executable(
    'corunner',
    'programs/corunner.c',
    dependencies: [numa, dependency('threads')],
  )
endif

if not get_option('tests') and host_machine.cpu_family() == 'x86_64'
  # The simulated rig must not cost the headline a C++ compiler.
  bench_helpers += shared_module(
    'simpmu-timing',
    '../test/rigs/simpmu/timing.c',
    '../test/rigs/simpmu/intercept.c',
    dependencies: [bench_dl, dependency('threads')],
    gnu_symbol_visibility: 'hidden',
  )
endif

if get_option('tests')
  test(
    'bench',
    executable(
      'bench_test',
      'tests/bench_test.cpp',
      dependencies: test_support,
      override_options: test_options,
    ),
    protocol: 'gtest',
    depends: [papi_bench, papifast_library] + bench_helpers + rig_targets,
    timeout: 600,
  )
endif
