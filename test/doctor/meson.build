doctor_test = executable(
  'doctor_test',
  'doctor_test.cpp',
  'guest_test.cpp',
  'program_test.cpp',
  'qualify_test.cpp',
  dependencies: [test_support, tool_dependency],
  override_options: test_options,
)
doctor_targets = [
  papifast_tool,
  papifast_library,
  doctor_helper,
  executable('app', 'app.c', dependencies: papi),
  executable('monitor', 'monitor.c'),
  executable('sandbox', 'sandbox.c'),
  shared_module('miscount', 'miscount.c', dependencies: cc.find_library('dl', required: false)),
]

foreach name, filter : {
  'doctor': '-Arm64.*:X86*',
  'guest-doctor-arm64': 'Arm64.*',
  'guest-doctor-x86': 'X86*',
}
  test(
    name,
    doctor_test,
    args: '--gtest_filter=' + filter,
    protocol: 'gtest',
    suite: name.startswith('guest') ? ['guest'] : [],
    depends: doctor_targets + rig_targets,
    timeout: 1500,
  )
endforeach

# The test cross-compiles this. The target only tells the linters how to read it.
static_library('guest_main', 'guest_main.cpp', dependencies: tool_dependency, build_by_default: false)
