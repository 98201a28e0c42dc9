#!/bin/sh
# `congener` inside the image, where only the data volume is both writable and large.
set -eu

cache=$CONGENER_DATA/.cache
[ -w "$CONGENER_DATA" ] || cache=/tmp/congener
export TMPDIR="$cache/tmp"
mkdir -p "$TMPDIR"

# Numba ignores a cache that it cannot write to, and adds to it on another kind of processor.
NUMBA_CACHE_DIR=$cache/kernels-$(cat /opt/congener/built)
export NUMBA_CACHE_DIR
if [ ! -d "$NUMBA_CACHE_DIR" ]; then
    temporary_copy=$(mktemp -d)
    # On a full disk, or if a concurrent start created the cache first, discard this copy.
    { cp -R /opt/congener/kernels/. "$temporary_copy" && mv -T "$temporary_copy" "$NUMBA_CACHE_DIR"; } \
        || rm -r "$temporary_copy"
fi

if [ "$*" = serve ] && [ -z "${CONGENER_DEMO-}${CONGENER_NO_AUTH-}" ] \
    && [ -z "$(/opt/congener/bin/congener keys list 2>/dev/null)" ]; then
    echo "To make the first key: docker compose exec congener congener keys add admin --role write" >&2
fi

if [ "${1-}" = dask ]; then # the compose profile `cluster`
    shift
    exec /opt/congener/bin/dask "$@"
fi
exec /opt/congener/bin/congener "$@"
