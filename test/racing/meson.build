racing_programs = [
  executable('without-membarrier', 'without_membarrier.c'),
  executable(
    'race',
    ['owning.c', 'race.c', 'visiting.c', 'workload.c'],
    dependencies: [harness, papi],
  ),
  executable(
    'cases',
    ['cases.c', 'failures.c', 'lifetimes.c', 'meetings.c', 'workload.c'],
    dependencies: [harness, papi, dependency('openmp')],
  ),
]

racing_test = executable(
  'racing_test',
  'racing_test.cpp',
  objects: preload_test.extract_objects('comparison.cpp'),
  dependencies: test_support,
  override_options: test_options,
)

foreach name, filter : {'host': '-*Guest*', 'guests': '*Guest*'}
  test(
    'racing-' + name,
    racing_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    suite: name == 'guests' ? ['guest'] : [],
    depends: [papifast_library] + rig_targets + racing_programs,
    # A guest's CPU spins while it waits for the other, so on a busy host this takes ten times as long.
    is_parallel: name != 'guests',
    timeout: 1500,
  )
endforeach
