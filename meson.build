project(
  'papifast',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 0.58',
  default_options: ['c_std=gnu11', 'cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2'],
)

fs = import('fs')
cc = meson.get_compiler('c')
public_includes = include_directories('include')

subdir('src/install/requirements')

subdir('src/preload')
if get_option('tool')
  subdir('src/tool')
endif
subdir('src/install')
subdir('man')
if get_option('tests')
  subdir('test')
endif
if get_option('benchmarks')
  subdir('bench')
endif
