thread_programs = [
  executable(
    'faults',
    ['faults.c', 'process_faults.c', 'thread_faults.c'],
    dependencies: [harness, papi],
  ),
]

if host_machine.cpu_family() == 'x86_64'
  thread_programs += executable(
    'interleave',
    ['interleave.c', 'model.c', 'stepper.c'],
    dependencies: [harness, papi],
    export_dynamic: true, # For its sched_yield.
  )
endif

threads_test = executable(
  'threads_test',
  ['faults_test.cpp', 'interleaving_test.cpp', 'sanitizers_test.cpp'],
  objects: preload_test.extract_objects('comparison.cpp'),
  dependencies: test_support,
  override_options: test_options,
)

foreach suite, filter : {
  'interleaving': 'Interleaving.*',
  'sanitizers': 'Sanitizers.*',
  'faults': '-Interleaving.*:Sanitizers.*',
}
  test(
    'threads-' + suite,
    threads_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    depends: [papifast_library] + rig_targets + test_programs + thread_programs,
    timeout: 900,
  )
endforeach
