# The way from the command's directory to the library's, which holds after the tree is moved.
bin_parts = (get_option('prefix') / get_option('bindir')).split('/')
lib_parts = (get_option('prefix') / get_option('libdir')).split('/')
shared_parts = 0
foreach part : bin_parts
  if shared_parts == lib_parts.length() or part != lib_parts[shared_parts]
    break
  endif
  shared_parts += 1
endforeach
bin_to_lib = ''
foreach index : range(shared_parts, bin_parts.length())
  bin_to_lib = bin_to_lib / '..'
endforeach
foreach index : range(shared_parts, lib_parts.length())
  bin_to_lib = bin_to_lib / lib_parts[index]
endforeach
layout = configuration_data()
layout.set_quoted('PAPIFAST_BIN_TO_LIB', bin_to_lib == '' ? '.' : bin_to_lib)
configure_file(output: 'layout.h', configuration: layout)

tool_sources += files('launch.cpp', 'segment.cpp', 'session_logs.cpp', 'sidecar.cpp')
tool_dependencies += declare_dependency(
  include_directories: include_directories('../../preload/stats'),
  link_with: static_library(
    'papifast-logfile',
    logfile_sources,
    c_args: '-D_GNU_SOURCE',
    include_directories: public_includes,
  ),
)
