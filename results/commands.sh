#!/usr/bin/env bash
# Measures every CSV file in this folder, and the checks, again: about six hours on two cores with
# native bf16. Then trains whatever the paper's tables lack in small/ and short/: up to eight more.
# Run it from the project's root, with these beside it:
#   cifar10/, cifar100/               class folders under train/ and test/
#   MNIST/raw/, FashionMNIST/raw/     as torchvision leaves them
#   images_background_small{1,2}/     Omniglot's two small sets, unpacked
#   well_log.txt, nile_minima.txt     a reading on each line; year,level on each line
set -euo pipefail

measure() {
  audr compare --out "runs/$1" "${@:2}"
  python results/collect.py "runs/$1" > "results/$1.csv"
}

measure demo --methods finetune,lump,audr,multitask
measure lump-bf16 --methods lump --seeds 0,1,2,3,4,5,6 --precision bf16
measure lump-fp32 --methods lump --seeds 0,1,2,3,4,5,6 --precision fp32
for precision in bf16 fp32; do
  measure "lump-$precision-more" --methods lump --seeds "$(seq -s, 7 16)" --precision "$precision" \
    --threads 1
done

penalties=(--seeds 0 --methods finetune,der,si,ewc --grid der:der_weight=0.003,0.03,0.3
  --grid si:si_weight=1,10,100 --grid ewc:ewc_weight=1,10,100)
measure penalties-quick "${penalties[@]}" --validation 0.2
measure penalties-small "${penalties[@]}" --validation 0.1 --data cifar10/ --preset small --epochs 5

mnist=(--data mnist --root . --no-download --threads 1 --jobs 2)
small=(--data cifar10/ --preset small --threads 1 --jobs 2)
tuning=(--validation 0.1 --seeds 0)
measure plus-tuning-mnist "${mnist[@]}" "${tuning[@]}" \
  --methods finetune,uniform,audr,lump,replay,audr-plus --grid lump:mixup_alpha=0.2,0.4,1,2 \
  --grid replay:replay_share=0.1,0.25,0.5,0.75 --grid audr-plus:constant=none,0,0.5,1
measure plus-tuning-cifar10 "${small[@]}" "${tuning[@]}" --epochs 5 \
  --methods audr-plus,uniform,lump,replay,audr --grid lump:mixup_alpha=0.4,2 \
  --grid replay:replay_share=0.25,0.5
final=(--mixup-alpha 2 --replay-share 0.5)
measure plus-mnist "${mnist[@]}" "${final[@]}" --seeds 1,2,3,4,5 \
  --methods finetune,audr-plus,uniform,audr,lump,replay \
  --variant uniform-actions:method=audr-plus,choice=uniform \
  --variant best-constant:method=audr-plus,constant=0.5
audr compare --out runs/small/cifar10 "${small[@]}" "${final[@]}" --seeds 1,2 --methods audr
measure small/cifar10 "${small[@]}" "${final[@]}" --seeds 1,2,3 --methods finetune,replay,audr-plus

short=(--data cifar10/ --preset quick --epochs 5 --threads 1 --jobs 2)
measure methods-tuning "${short[@]}" "${tuning[@]}" --methods finetune,mas,bgd,mer,meta-cl,oml \
  --grid mas:mas_weight=0.0001,0.001,0.01 --grid bgd:bgd_std=0.007,0.02 --grid bgd:bgd_rate=10,40 \
  --grid mer:mer_rate=0.3,1 --grid meta-cl:meta_cl_rate=0.1,0.5 --grid oml:inner_rate=0.003,0.03
measure methods "${short[@]}" --seeds 1,2,3 \
  --methods "$(python -c 'from audr.experiment.names import METHODS; print(*METHODS, sep=",")')"

python results/checks/classifiers.py split-mnist bgd detector-gain spheres mer meta-cl
python results/checks/changes.py well-log nile cifar-shifts
python results/checks/generative.py curl
python results/checks/meta.py reptile oml omniglot what-how

photos=(--preset photos --seeds 0 --image-size 64 --epochs 3)
cifar10=(--data cifar10/ --tasks 2 --per-class 300 --validation 0.04)
rates=(--grid replay:learning_rate=0.00001,0.0001,0.001)
methods=(--methods finetune,replay,lump,replay+cassle)
measure photos-cifar10 "${photos[@]}" "${methods[@]}" "${rates[@]}" "${cifar10[@]}"
measure photos-sample "${photos[@]}" "${methods[@]}" "${rates[@]}" --per-class 150 --validation 0.25
measure photos-moving "${photos[@]}" --methods replay "${rates[@]}" "${cifar10[@]}" --no-fixed-statistics
measure photos-224 --preset photos --seeds 0 --methods replay --data cifar10/ --tasks 2 \
  --per-class 100 --validation 0.02

# These run folders are kept, without their weights, so a run that is there is not trained again.
kept=(--root . --no-download --threads 1 --jobs 2)
full=("${kept[@]}" --preset small "${final[@]}")
three=("${full[@]}" --methods finetune,replay,audr-plus)
audr compare --out results/small/cifar10 --data cifar10 "${three[@]}" --seeds 4,5 --precision fp32
audr compare --out results/small/cifar100 --data cifar100 "${three[@]}" --seeds 1 --precision fp32
audr compare --out results/small/cifar100 --data cifar100 "${three[@]}" --seeds 2
for each in "cifar10 1,2,3" "cifar100 3,4,5"; do
  read -r data seeds <<< "$each"
  tables=(--out results/small --data "$data" --seeds "$seeds" "${full[@]}")
  audr reproduce table1 "${tables[@]}" --methods uniform,replay,audr-der,cassle,audr-plus
  audr reproduce table2 "${tables[@]}"
done
for item in table3 table4 table5 figure3 figure5; do
  audr reproduce "$item" --out results/short "${kept[@]}" --data cifar10 --epochs 5 --preset quick \
    --seeds 1,2,3
done
