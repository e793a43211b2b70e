"""Reinforcement learning, checked against Gymnasium 1.4.0, Gym 0.26.2, Stable-Baselines3 2.9.2."""

from picklefix.frameworks.schema import Call, Effect, Framework, members

_AGENTS = members("stable_baselines3", "A2C DDPG DQN PPO SAC TD3")
_AGENT_OBJECTS = " ".join(f"{agent}()" for agent in _AGENTS.split())

TABLE = Framework(
    packages="gymnasium gym stable_baselines3",
    machine_learning=True,
    aliases={"gym": "gymnasium"},
    saved_classes="stable_baselines3.common.torch_layers.BaseFeaturesExtractor",
    seldom_saved_classes=f"{_AGENTS} stable_baselines3.common.callbacks.*",
    calls=(
        # Environment factories and saved agents go through cloudpickle.
        Call("gymnasium.vector.* gymnasium.make_vec stable_baselines3.*"),
        # A policy that is saved on its own goes through `torch.save`, with its arguments.
        Call(_AGENTS, Effect.KEEPS, on="policy_kwargs"),
        Call(members(_AGENT_OBJECTS, "save"), Effect.BY_VALUE, on="self"),
        Call(members(_AGENT_OBJECTS, "policy"), Effect.RETURNS, on="self"),
        Call(members(_AGENT_OBJECTS, "policy.save"), Effect.PICKLES | Effect.FINISHES, on="self"),
        Call("gymnasium.register gymnasium.envs.register gymnasium.envs.registration.register"),
        Call("gymnasium.wrappers.*", Effect.KEEPS),
        # A wrapper records a deep copy of its arguments, other than the environment.
        Call("gymnasium.wrappers.*", Effect.COPIES, on="func 1 episode_trigger 2 step_trigger 3"),
        Call(
            "stable_baselines3.common.save_util.save_to_pkl",
            Effect.PICKLES | Effect.FINISHES,
            on="obj 1",
        ),
    ),
)
