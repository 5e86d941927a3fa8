preload_test = executable(
  'preload_test',
  [
    'comparison.cpp',
    'differential_test.cpp',
    'library_test.cpp',
    'loading_test.cpp',
    'scenario_test.cpp',
  ],
  dependencies: test_support,
  override_options: test_options,
)

foreach suite, filter : {
  'differential': 'Differential.*',
  'loading': 'Loading.*:Versions.*',
  'scenarios': '-Differential.*:Loading.*:Versions.*',
}
  test(
    'preload-' + suite,
    preload_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    depends: [papifast_library] + rig_targets + test_programs,
    timeout: 900,
  )
endforeach
