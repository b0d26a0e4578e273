# What the kernels are checked against. Neither target links a kernel.
abba_library(abba_references
  UNIT attention/reference.cpp common/reference.cpp delta_net/reference.cpp embed/reference.cpp
       gemv/reference.cpp layout/reference.cpp norm/reference.cpp pool_write/reference.cpp
       sample/reference.cpp translate/reference.cpp experts/reference.cpp
  PUBLIC abba_formats)

abba_library(abba_fixtures SOURCES layout/fixtures.cpp PUBLIC abba_formats)
