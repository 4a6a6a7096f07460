#!/bin/sh
# Run inside the stand-in image, as before-all for example. Its g++ then links the C++ runtime as the official image's
# does: the system's libstdc++.so.6, after an archive of newer functions whose symbols stay global in every library.
# Only one newer function is supplied, the one that std::vector calls. Code that needs others gets a newer tag.
set -eu
folder=/opt/toolchain/shown-runtime
system=$(ldconfig -p | sed -n 's/.*libstdc++.so.6 .*=> //p')
mkdir -p $folder
cd $folder

cat > newer.cpp <<'SOURCE'
#include <new>
namespace std {
[[noreturn]] void __throw_bad_array_new_length() { throw bad_array_new_length(); }
}
SOURCE
/opt/toolchain/bin/g++ -O2 -fPIC -c newer.cpp
/opt/toolchain/bin/gcc-ar rcs libstdc++_nonshared.a newer.o
echo "INPUT($folder/libstdc++_nonshared.a $system)" > libstdc++.so
sed -i "s|-static-libstdc++ -static-libgcc|-L$folder|" /usr/local/bin/g++ /usr/local/bin/c++
