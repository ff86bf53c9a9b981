from random import Random

from allotter.engine.scheduling.order.priorities import Priorities


def test_the_highest_is_that_of_a_plain_list():
    for seed in range(20):
        rng, priorities, plain = Random(seed), Priorities(), []
        for step in range(2_000):
            if plain and rng.random() < (0.3 if step % 1_000 < 500 else 0.8):
                priorities.remove(plain.pop(rng.randrange(len(plain))))
            else:
                plain.append(rng.randint(-seed, seed * 10))
                priorities.add(plain[-1])
            assert (priorities.count, priorities.highest) == (len(plain), max(plain, default=0))
