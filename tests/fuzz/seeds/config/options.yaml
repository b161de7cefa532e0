outfile: [a.json, b.txt]
cpu-only: true
cpu_sampling_rate: 0.01
profile-exclude: "one,two.py:three"
duration: 5m
profile-interval: 2
overhead: 1.5
