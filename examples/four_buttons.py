"""The third of four buttons gives food. Hebb's rule expects ever more, and the delta rule settles on what there is."""

import neurode as nd

third = [[0, 0, 1, 0]]
hebb, delta = nd.HebbNet(rate=0.2, bias=False), nd.Adaline(rate=0.2, bias=False)
for press in range(1, 9):
    by_hebb, by_delta = (rule.partial_fit(third, [1]).net_input(third).item() for rule in (hebb, delta))
    print(f"Hebb {press}: {by_hebb:.1f}    delta {press}: {by_delta:.5f}")
