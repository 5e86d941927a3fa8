test(
  'install',
  executable(
    'install_test',
    'install_test.cpp',
    cpp_args: [
      '-DINSTALL_PREFIX="@0@"'.format(get_option('prefix')),
      '-DINSTALL_LIBDIR="@0@"'.format(get_option('libdir')),
      '-DPAPIFAST_VERSION="@0@"'.format(meson.project_version()),
    ],
    dependencies: test_support,
    override_options: test_options,
  ),
  protocol: 'gtest',
  depends: [papifast_tool, papifast_library, doctor_helper, example_app] + rig_targets,
  timeout: 900,
)

test(
  'toolchains',
  system_python,
  args: files('toolchain_test.py'),
  env: script_environment + {'PYTHONPATH': meson.project_source_root() / 'test/analysis'},
  timeout: 900,
)
