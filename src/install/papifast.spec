# rpmbuild -tb papifast-VERSION.tar.xz, on the tarball from `meson dist`.
# Enterprise Linux 9 has the command's libraries in CRB and EPEL; 8 has no compiler for it.
%if 0%{?rhel} && 0%{?rhel} < 9
%bcond_with tool
%else
%bcond_without tool
%endif

# Without libunwind, which RHEL does not ship, slow calls are recorded without their stacks.
%if 0%{?rhel}
%bcond_with stacks
%else
%bcond_without stacks
%endif

# The library is tuned and tested without link-time optimisation.
%global _lto_cflags %{nil}
%global __provides_exclude_from ^%{_libdir}/papifast/

Name:           papifast
Version:        0.1.0
Release:        1%{?dist}
Summary:        User-space fast path for unmodified PAPI programs
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.xz

BuildRequires:  gcc >= 8
BuildRequires:  meson >= 0.58
BuildRequires:  libpfm-devel
BuildRequires:  papi-devel
%if %{with stacks}
BuildRequires:  libunwind-devel
Recommends:     libunwind
%endif
%if %{with tool}
BuildRequires:  gcc-c++ >= 11
BuildRequires:  boost-devel >= 1.74
BuildRequires:  cli11-devel >= 2.1
BuildRequires:  fmt-devel >= 8
BuildRequires:  json-devel >= 3.10
BuildRequires:  pkgconfig(icu-uc)
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(zlib)
%endif

%description
Preloading libpapifast.so serves PAPI's start, stop, read, reset and accum
without system calls. The papifast command checks a machine, and records,
reports and compares what the calls cost.

%prep
%autosetup

%build
%meson -Dtests=false -Dbenchmarks=false -Dtool=%{?with_tool:true}%{!?with_tool:false} \
    -Dstacks=%{?with_stacks:enabled}%{!?with_stacks:disabled}
%meson_build

%install
%meson_install
rm -r %{buildroot}%{_datadir}/doc/papifast
# Where Environment Modules and Lmod look on these systems.
mkdir %{buildroot}%{_datadir}/modulefiles
ln -s ../modules/modulefiles/papifast %{buildroot}%{_datadir}/modulefiles/papifast

%check
# The distribution's flags must not give every preloaded program another library to load.
test "$(objdump -p %{buildroot}%{_libdir}/libpapifast.so | awk '/NEEDED/ {print $2}')" = libc.so.6

%files
%license LICENSE
%doc README.md
%{_libdir}/libpapifast.so
%{_libdir}/pkgconfig/papifast.pc
%{_includedir}/papifast/
%{_datadir}/modules/
%{_datadir}/modulefiles/
%{_mandir}/man?/papifast*
%if %{with tool}
%{_bindir}/papifast
%{_libdir}/papifast/
%{_datadir}/bash-completion/
%{_datadir}/zsh/
%endif
