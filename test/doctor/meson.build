doctor_test = executable(
  'doctor_test',
  'doctor_test.cpp',
  'program_test.cpp',
  dependencies: [test_support, tool_dependency],
  override_options: test_options,
)
doctor_targets = [papifast_tool, papifast_library, doctor_helper, executable('sandbox', 'sandbox.c')]

foreach name, filter : {'doctor': '-Guest.*', 'guest-doctor': 'Guest.*'}
  test(
    name,
    doctor_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    suite: filter == 'Guest.*' ? ['guest'] : [],
    depends: doctor_targets + rig_targets,
    timeout: 1500,
  )
endforeach

# The test cross-compiles this. The target only tells the linters how to read it.
static_library('guest_main', 'guest_main.cpp', dependencies: tool_dependency, build_by_default: false)
