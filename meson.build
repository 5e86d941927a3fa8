project(
  'papifast',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'cpp_std=c++20', 'buildtype=debugoptimized', 'warning_level=2'],
)

fs = import('fs')
cc = meson.get_compiler('c')
public_includes = include_directories('include')

if get_option('tool') or get_option('tests')
  add_languages('cpp', native: false)
endif

subdir('src/preload')
foreach part : [['tool', 'src/tool'], ['', 'src/install'], ['', 'man'], ['tests', 'test'], ['benchmarks', 'bench']]
  if (part[0] == '' or get_option(part[0])) and fs.exists(part[1] / 'meson.build')
    subdir(part[1])
  endif
endforeach
