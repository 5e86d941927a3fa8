example_app = executable('app', 'app.c', dependencies: papi)
fit_driver = executable('fit', 'fit.cpp', dependencies: tool_dependency, override_options: test_options)

# Debian's SciPy is for Debian's Python, which need not be the first on the PATH.
system_python = find_program('/usr/bin/python3', 'python3')
script_environment = {'TEST_BUILD_DIR': meson.project_build_root(), 'PYTHONDONTWRITEBYTECODE': '1'}

test(
  'analysis',
  executable(
    'analysis_test',
    'analysis_test.cpp',
    dependencies: [test_support, tool_dependency],
    override_options: test_options,
  ),
  protocol: 'gtest',
  timeout: 300,
)
foreach name : ['scipy', 'compare']
  test(
    name,
    system_python,
    args: files(name + '_test.py'),
    env: script_environment,
    depends: [papifast_tool, papifast_library, example_app, fit_driver],
    timeout: 300,
  )
endforeach
