# A CI job for this project, on an ordinary runner with no GPU. Copy it to .github/workflows/, and
# set the repository's variable HSARR_DEB_URL to where you keep the .deb that `./dev package` made.
name: test
on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - name: Install
        env:
          HSARR_DEB_URL: ${{ vars.HSARR_DEB_URL }}
        run: |
          apt-get update
          apt-get install -y curl g++ make cmake libfmt-dev libgmock-dev libhsa-runtime-dev
          curl -fsSL -o hsarr.deb "$HSARR_DEB_URL"
          apt-get install -y ./hsarr.deb
      - name: Test
        run: |
          cmake -S . -B build
          cmake --build build
          ctest --test-dir build --output-on-failure --no-tests=error
      # For a program of yours, recorded on a GPU by: hsarr record -o logs/app.hsarr -- ./app
      - name: Replay
        run: |
          hsarr replay --strict logs/app.hsarr --tool build/libqueue_counter.so -- ./app
