system_libraries = [cc.find_library('dl', required: false), dependency('threads')]
harness = declare_dependency(
  link_with: static_library('harness', 'harness.c'),
  dependencies: system_libraries,
)

sequence_sources = files(
  'sequence.c',
  'sequence/calls.c',
  'sequence/edits.c',
  'sequence/bursts.c',
  'sequence/fortran.c',
  'sequence/lifetimes.c',
  'sequence/options.c',
  'sequence/scheduling.c',
  'sequence/signals.c',
)

test_programs = [
  executable('sequence', sequence_sources, dependencies: [harness, papi]),
  executable(
    'scenario-runner',
    [
      'scenario/costs.c',
      'scenario/counting.c',
      'scenario/crowding.c',
      'scenario/forwarding.c',
      'scenario/main.c',
      'scenario/processes.c',
      'scenario/threads.c',
    ],
    dependencies: [harness, papi, dependency('openmp')],
  ),
  executable('loading', 'loading.c', dependencies: harness),
  executable('alter', 'alter.c', dependencies: harness),
  shared_module('plugin', 'plugin.c', c_args: '-DKEEP_FRAME', dependencies: papi),
  shared_module('plugin-tail', 'plugin.c', dependencies: papi, override_options: ['optimization=2']),
  shared_module('spy', 'spy.c', dependencies: system_libraries),
  shared_module('spy-papi', 'spy.c', c_args: '-DWRAP_PAPI', dependencies: system_libraries),
]

if host_machine.cpu_family() == 'x86_64'
  test_programs += executable(
    'single-step',
    'single_step.c',
    c_args: '-mno-red-zone', # Changing the flags pushes to the stack.
    dependencies: [harness, papi],
  )
endif

static_papi = cc.find_library('papi', static: true, required: false)
if static_papi.found()
  test_programs += executable(
    'sequence-static',
    sequence_sources,
    dependencies: [harness, static_papi, cc.find_library('pfm')],
  )
endif

if add_languages('fortran', native: false, required: false)
  # Unlike C's, the Fortran compiler does not look for includes beside the system's headers.
  foreach directory : ['/usr/include', '/usr/local/include']
    if fs.exists(directory / 'f90papi.h')
      test_programs += executable(
        'fortran',
        'fortran.F90',
        fortran_args: ['-I' + directory, '-Wno-unused-parameter'],
        dependencies: [harness, papi],
      )
      break
    endif
  endforeach
endif
