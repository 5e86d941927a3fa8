kernels = []
foreach name, arguments : {'kernels': [], 'kernels-rebuilt': ['-DREBUILT', '-O1']}
  kernels += executable(
    name,
    'kernels.c',
    c_args: ['-g'] + arguments,
    dependencies: [papi, dependency('threads')],
  )
endforeach

foreach name, options : {'sweep': ['Host', []], 'guest-sweep': ['Guest', 'guest']}
  test(
    name,
    system_python,
    args: [files('sweep_test.py'), options[0]],
    env: script_environment + {'PYTHONPATH': meson.current_source_dir() / '../analysis'},
    suite: options[1],
    depends: [papifast_tool, papifast_library, kernels],
    timeout: 900,
  )
endforeach
