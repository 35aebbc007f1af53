# For bash: an `sh` behind streams that carry only text, and that may repeat a part after a broken connection.
# So each piece is numbered, and in base64. $1 is the number of seconds of silence at which the input counts as ended.

receive() {
    local LC_ALL=C next=1 number size data
    while read -r -t "$1" number size; do # this reads byte by byte, and the next does not
        [ "$size" = 0 ] || read -r -N "$size" data || break
        [ "$number" = "$next" ] || continue
        next=$((next + 1))
        printf %s "$data" | base64 -d || break
    done
}

# An empty piece is the last.
send() {
    local number=0 data=first
    while [ -n "$data" ]; do
        data=$(dd bs=65536 count=1 | base64 -w 0)
        echo "<$((number += 1)) ${#data} $data>"
    done
}

{ receive "$1" | sh | send; } 2>/dev/null
