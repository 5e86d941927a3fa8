fmt_dependency = dependency('fmt', include_type: 'system')
json_dependency = dependency('nlohmann_json', include_type: 'system')
tool_includes = [include_directories('.'), public_includes]

# Each directory adds to these two lists.
tool_sources = []
tool_dependencies = [fmt_dependency, json_dependency]

# GCC 12 imagines overlapping copies inside std::string when it optimises C++20. The second flag
# is for clang-tidy, which reads these flags and does not know the first.
cxx = meson.get_compiler('cpp')
if cxx.get_id() == 'gcc' and cxx.version().startswith('12.')
  tool_dependencies += declare_dependency(
    compile_args: ['-Wno-restrict', '-Wno-unknown-warning-option'],
  )
endif

foreach part : ['input', 'render', 'log', 'analysis', 'report', 'sidecar', 'compare', 'sweep', 'doctor', 'qualify']
  subdir(part)
endforeach

tool_library = static_library(
  'papifast-tool',
  tool_sources,
  cpp_pch: 'pch/common.hpp',
  include_directories: tool_includes,
  dependencies: tool_dependencies,
)
tool_dependency = declare_dependency(
  link_with: tool_library,
  include_directories: tool_includes,
  dependencies: tool_dependencies,
)

subcommand_sources = []
foreach name : ['run', 'report', 'top', 'collect', 'compare', 'sweep', 'doctor', 'qualify']
  subcommand_sources += files(name + '.cpp')
endforeach

# The parser runs once, and would take several times longer to compile if it were optimised.
tool_main = static_library(
  'papifast-main',
  'main.cpp',
  cpp_args: ['-DPAPIFAST_VERSION="@0@"'.format(meson.project_version()), '-U_FORTIFY_SOURCE'],
  dependencies: [tool_dependency, dependency('CLI11', include_type: 'system')],
  override_options: ['optimization=0'],
)

papifast_tool = executable(
  'papifast',
  subcommand_sources,
  link_whole: tool_main,
  dependencies: tool_dependency,
  install: true,
)
