test(
  'manual',
  system_python,
  args: files('manual_test.py'),
  env: script_environment + {'PYTHONPATH': meson.project_source_root() / 'test/analysis'},
  depends: [papifast_tool, papifast_library, doctor_helper, example_app],
  timeout: 300,
)
