support_library = static_library(
  'support',
  'support.cpp',
  cpp_args: [
    '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
    '-DBUILD_ROOT="@0@"'.format(meson.project_build_root()),
  ],
  override_options: test_options,
)

test_support = declare_dependency(
  link_with: support_library,
  include_directories: include_directories('..'),
  dependencies: gtest_main,
)
