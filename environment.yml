# What the build and the tests need. ./dev makes this environment in .dev/env.
name: towline
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - gxx=15
  - cmake>=3.28
  - ninja
  - ccache
  - mold
  - pkg-config
  # Libraries
  - libarrow=25
  - libparquet=25
  - libpq=18
  - libsqlite>=3.45
  - libduckdb=1.5
  - libadbc-driver-manager
  - libhwy>=1.3
  - cli11>=2.5
  - fast_float>=8
  - fmt>=12
  - isa-l
  - libiconv
  - nlohmann_json
  - openssl
  - simdutf
  - snappy
  - xxhash
  - zstd
  # Tests: servers, and readers that we did not write
  - gtest
  - rapidcheck
  - postgresql=18
  - python=3.12
  - pytest
  - pytest-xdist
  - psycopg
  - pyarrow=25
  - python-duckdb
  - pytz
  - numpy
