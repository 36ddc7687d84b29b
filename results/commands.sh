#!/usr/bin/env bash
# Measures every CSV file in this folder again: about two hours on two cores.
# Run it from the project's root, with CIFAR-10 as class folders in ./cifar10/{train,test}/<class>/.
set -euo pipefail

measure() {
  audr compare --out "runs/$1" "${@:2}"
  python results/collect.py "runs/$1" > "results/$1.csv"
}

measure demo --methods finetune,lump,audr,multitask
measure lump-bf16 --methods lump --seeds 0,1,2,3,4,5,6 --precision bf16
measure lump-fp32 --methods lump --seeds 0,1,2,3,4,5,6 --precision fp32
measure cifar10-small --data cifar10/ --preset small --methods finetune,audr

penalties=(--seeds 0 --methods finetune,der,si,ewc --grid der:der_weight=0.003,0.03,0.3
  --grid si:si_weight=1,10,100 --grid ewc:ewc_weight=1,10,100)
measure penalties-quick "${penalties[@]}" --validation 0.2
measure penalties-small "${penalties[@]}" --validation 0.1 --data cifar10/ --preset small --epochs 5

photos=(--preset photos --seeds 0 --image-size 64 --epochs 3)
cifar10=(--data cifar10/ --tasks 2 --per-class 300 --validation 0.04)
rates=(--grid replay:learning_rate=0.00001,0.0001,0.001)
methods=(--methods finetune,replay,lump,replay+cassle)
measure photos-cifar10 "${photos[@]}" "${methods[@]}" "${rates[@]}" "${cifar10[@]}"
measure photos-sample "${photos[@]}" "${methods[@]}" "${rates[@]}" --per-class 150 --validation 0.25
measure photos-moving "${photos[@]}" --methods replay "${rates[@]}" "${cifar10[@]}" --no-fixed-statistics
measure photos-224 --preset photos --seeds 0 --methods replay --data cifar10/ --tasks 2 \
  --per-class 100 --validation 0.02
