report_caller = executable(
  'caller',
  'caller.c',
  dependencies: papi,
  # The hardest case for symbols: inlined functions are then described in another unit.
  override_options: ['debug=true', 'b_lto=@0@'.format(cc.get_id() == 'gcc')],
)

test(
  'report',
  executable(
    'report_test',
    'analysis_test.cpp',
    'command_test.cpp',
    'parts_test.cpp',
    'regions_test.cpp',
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library, report_caller] + rig_targets,
  timeout: 300,
)
