import numpy as np

from tieng.score.choice import cautious_choice


def test_noise_seldom_moves_the_choice_and_a_real_gain_does():
    rng = np.random.default_rng(0)

    def choices(rates):
        return [cautious_choice([rng.binomial(15, rate, 60) for rate in rates]) for _ in range(200)]

    assert np.mean(np.array(choices([0.3, 0.3, 0.3])) == 0) > 0.75
    picked = choices([0.3, 0.2, 0.2])
    assert picked.count(0) == 0 and picked.count(1) > 1.5 * picked.count(2)


def test_the_choice_is_never_worse_than_the_first():
    rng = np.random.default_rng(1)
    for _ in range(300):
        errors = list(rng.integers(0, 4, (4, rng.integers(1, 9))))
        assert errors[cautious_choice(errors)].sum() <= errors[0].sum()
