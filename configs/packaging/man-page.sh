#!/bin/sh
# Prints a page of the manual as the body of a man page. Its tables are too wide for a terminal, so
# each row becomes a paragraph that starts with its first cell. Links keep only their text.
set -eu

awk '
    /^\|/ {
        if ($0 ~ /^[-|: ]+$/) next
        gsub(/\\\|/, "\001")
        count = split($0, cell, / *\| */)
        if (!rows++) { for (i = 3; i < count; i++) heading[i] = cell[i]; next }
        line = "- " cell[2] ":"
        for (i = 3; i < count; i++)
            if (cell[i] != "") line = line " " (i < count - 1 ? "(" heading[i] ": " cell[i] ")" : cell[i])
        gsub(/\001/, "|", line)
        print line
        next
    }
    { rows = 0; print }
' "$1" | sed -E 's/\[([^]]+)\]\([^)]+\)/\1/g' | cmark-gfm --to man | sed 's/\\f\[C\]/\\f[B]/g'
