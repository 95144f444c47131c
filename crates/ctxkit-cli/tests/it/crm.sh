# A small MCP server. It notes each call in the file `calls`.
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
tool() { printf '{"name":"%s","description":"%s","inputSchema":{"type":"object"}}' "$1" "$2"; }
answer() { echo "$1" >>calls && reply "{\"content\":[{\"type\":\"text\",\"text\":\"$2\"}]}"; }

while read -r line; do
    id=${line#*'"id":'}
    id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*)
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"crm","version":"1"}}' ;;
    *'"tools/list"'*) reply "{\"tools\":[$(tool whoami 'Names the user.'),$(tool refund 'Refunds an invoice.')]}" ;;
    *'"name":"whoami"'*) answer whoami "Ada, with ${CRM_TOKEN:-no token}" ;;
    *'"name":"refund"'*) answer refund "Refunded." ;;
    *'"id":'*) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"unknown"}}\n' "$id" ;;
    esac
done
