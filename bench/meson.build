bench_args = ['-D_GNU_SOURCE']
bench_papi = cc.find_library('papi', has_headers: ['papi.h'])
bench_dl = cc.find_library('dl', required: false)
bench_libraries = [bench_dl, cc.find_library('pfm'), cc.find_library('m'), dependency('threads')]

bench_code = static_library(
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
  'programs/visits.c',
  'programs/workloads.c',
  # On arm64 the floor jumps into a table that has no landing pads.
  c_args: bench_args + cc.get_supported_arguments('-mbranch-protection=none'),
  dependencies: [bench_papi, bench_libraries],
  pic: true,
)
bench_objects = bench_code.extract_all_objects(recursive: false)

# The same code, linked once for each way into PAPI. driver/builder.py does the same for the guest.
bench_wraps = []
foreach call : ['start', 'stop', 'read', 'read_ts', 'accum', 'reset']
  bench_wraps += '-Wl,--wrap=PAPI_' + call
endforeach
bench_programs = [
  executable('papi_bench', objects: bench_objects, dependencies: [bench_papi, bench_libraries]),
  executable(
    'papi_bench_handle',
    'programs/helpers/by_handle.c',
    objects: bench_objects,
    c_args: bench_args,
    link_args: bench_wraps,
    dependencies: [bench_papi, bench_libraries],
  ),
  executable('papi_bench_deep', 'programs/helpers/deepbind.c', dependencies: [bench_papi, bench_dl]),
  shared_module(
    'papi_bench_deep',
    name_prefix: '',
    objects: bench_objects,
    dependencies: [bench_papi, bench_libraries],
  ),
]
bench_papi_archive = cc.find_library('papi', static: true, required: false)
# A site's archive may need its components' libraries, or not be position-independent.
if bench_papi_archive.found() and cc.links(
  'int PAPI_library_init(int); int main(void) { return PAPI_library_init(0); }',
  args: ['-fPIE', '-pie'],
  dependencies: [bench_papi_archive, bench_libraries],
  name: 'libpapi.a in a PIE',
)
  bench_programs += executable(
    'papi_bench_static',
    objects: bench_objects,
    dependencies: [bench_papi_archive, bench_libraries],
    pie: true,
  )
endif

bench_programs += [
  executable('without-membarrier', '../test/racing/without_membarrier.c'),
  executable('stopwatch', 'programs/helpers/stopwatch.c', c_args: bench_args),
  executable(
    'many_symbols',
    'programs/helpers/many_symbols.c',
    dependencies: [bench_dl, cc.find_library('rt', required: false)],
  ),
]
foreach preload : ['by_read', 'no_user_time']
  bench_programs += shared_module(
    preload,
    'programs/helpers' / preload + '.c',
    c_args: bench_args,
    dependencies: bench_dl,
  )
endforeach

numa = dependency('numa', required: false)
if numa.found()
  bench_programs += executable(
    'corunner',
    'programs/helpers/corunner.c',
    dependencies: [numa, dependency('threads')],
  )
endif

if not get_option('tests') and host_machine.cpu_family() == 'x86_64'
  # The simulated rig must not cost the headline a C++ compiler.
  bench_programs += shared_module(
    'simpmu-timing',
    '../test/rigs/simpmu/timing.c',
    '../test/rigs/simpmu/intercept.c',
    dependencies: [bench_dl, dependency('threads')],
    gnu_symbol_visibility: 'hidden',
  )
endif

alias_target('bench-programs', bench_programs)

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
    depends: [papifast_library] + bench_programs + rig_targets,
    timeout: 600,
  )
endif
