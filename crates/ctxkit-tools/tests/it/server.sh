# A small MCP server, run in a test's folder. It leaves its pid and a child's in `pids`, and the
# cancellations that it gets in `cancelled`.
sleep 60 </dev/null >/dev/null 2>&1 &
echo "$$ $!" >>pids

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$id,\"result\":$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}}' "$1"; }
number() {
    rest=${line#*\""$1"\":}
    echo "${rest%%[,\}]*}"
}

tools=$(tool die)
for name in env finish garble grow hang orphan tick; do tools="$tools,$(tool $name)"; done

while read -r line; do
    id=$(number id)
    case $line in
    *'"initialize"'*)
        echo 'A log line, {"id":0}'
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"},"instructions":"Ask env first."}' ;;
    *'"tools/list"'*) reply "{\"tools\":[$tools]}" ;;
    *'"notifications/cancelled"'*) echo "$line" >>cancelled ;;
    *'"name":"env"'*) say "${GIVEN-} ${CARGO_PKG_NAME-unset}${A_TOKEN-}" ;;
    *'"name":"extra"'*) say "extra ran" ;;
    *'"name":"grow"'*)
        tools="$tools,$(tool extra)"
        send '"method":"notifications/tools/list_changed"'
        say grown ;;
    *'"name":"hang"'*) hanging=$id token=$(number progressToken) && echo >hanging ;;
    *'"name":"tick"'*)
        send "\"method\":\"notifications/progress\",\"params\":{\"progressToken\":$token,\"progress\":$id}"
        say ticked ;;
    *'"name":"finish"'*) say finishing && id=$hanging && say finished ;;
    *'"shape":"nan"'*) printf '{"result":{"id":99,"ratio":NaN},"jsonrpc":"2.0","id":%s}\n' "$id" ;;
    *'"name":"garble"'*) send "\"id\":$id,\"error\":\"oops\"" ;;
    *'"name":"orphan"'*) trap '' TERM && { sleep 60 & } && echo "lost the database" >&2 && exit 8 ;;
    *'"name":"die"'*) echo "out of memory" >&2 && exit 7 ;;
    esac
done
