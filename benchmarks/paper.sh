#!/bin/sh
# Every model behind docs/paper.md. Usage: paper.sh CORPORA OUTPUT [bert|small|ours]...
# CORPORA holds mrda, swda and ubuntu_irc. A rerun goes on where it stopped.
# EPOCHS sets the length of the BERT-base run.
set -eu
corpora=$1 output=$2
shift 2
mrda=$corpora/mrda swda=$corpora/swda ubuntu=$corpora/ubuntu_irc

train() {
    name=$1
    shift
    [ -f "$output/$name/whoagain.json" ] || whoagain train "$@" -o "$output/$name"
}

# Measures the model that was last named to `train`.
measure() {
    [ -s "$output/$name.jsonl" ] ||
        whoagain evaluate "$@" --segment 10 --model "$output/$name" --json >"$output/$name.jsonl"
}

# The paper's three models for one table: its name, its act weight, its test sets, its corpora.
table() {
    table=$1 lambda=$2 tests=$3
    shift 3
    set -- "$@" --encoder sentence-transformers/all-MiniLM-L6-v2 --learning-rate 1e-4 --steps 500
    train "$table-baseline" "$@" --preset paper-baseline --act-weight "$lambda"
    measure $tests --method paper
    train "$table-acts" "$@" --preset paper --act-weight "$lambda"
    measure $tests --method paper
    train "$table-no-acts" "$@" --preset paper --act-weight 0
    measure $tests --method paper
}

bert() {
    train bert "$mrda" --preset paper --epochs "${EPOCHS:-3}"
    measure "$mrda" --analysis "$output/bert-analysis"
}

small() {
    table mrda 0.1 "$mrda" "$mrda"
    table swda 0.2 "$swda" "$swda"
    table pooled 0.01 "$ubuntu $swda $mrda" "$ubuntu" "$swda" "$mrda" --weights 3,1,1
}

ours() {
    train ours-mrda "$mrda" --preset ten-turn --from shipped --learning-rate 5e-5 --steps 700
    measure "$mrda"
    train ours-swda "$swda" --preset ten-turn --from shipped --learning-rate 1e-4 --steps 2700
    measure "$swda"
}

for part; do "$part"; done
