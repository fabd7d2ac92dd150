import pytest
from python_support import fails

torch = pytest.importorskip("torch")

from poppack.torch import (  # noqa: E402
    load_model,
    load_state,
    save,
    save_model,
    save_state,
    save_state_async,
    update_model,
)


def tied_model(seed):
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(300, 300), torch.nn.BatchNorm1d(300), torch.nn.Linear(300, 300)]
    layers[2].weight = layers[0].weight
    model = torch.nn.Sequential(*layers, torch.nn.Conv2d(30, 30, 3))
    return model.to(torch.bfloat16, memory_format=torch.channels_last)


def bytes_of(model):
    return save(model.state_dict())


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def served(request):
    return tied_model(1).to(request.param)


@pytest.fixture
def trained():
    model = tied_model(1)
    save_model(model, "old.pop")
    with torch.no_grad():
        for parameter in model.parameters():
            parameter[::7] += 0.01
    save_model(model, "delta.pop", base="old.pop")
    return model


def test_a_model_takes_a_delta_in_place_or_with_its_base(served, trained):
    address = served[0].weight.data_ptr()
    for _ in range(2):
        update_model(served, "delta.pop")
        assert bytes_of(served) == bytes_of(trained)
    assert served[2].weight.data_ptr() == address
    load_model(other := tied_model(2), "delta.pop", base="old.pop")
    assert bytes_of(other) == bytes_of(trained)


@pytest.mark.parametrize("drifted", ["0.weight", "3.weight"])
def test_a_model_that_does_not_hold_the_base_is_left_as_it_was(served, trained, drifted):
    served.state_dict()[drifted][1] += 1
    before = bytes_of(served)
    with fails("MISSING_BASE", drifted):
        update_model(served, "delta.pop")
    assert bytes_of(served) == before


def test_names_types_and_ties_must_fit(trained):
    with fails("NOT_FOUND", "'3.weight'"):
        update_model(tied_model(1)[:3], "delta.pop")
    with fails("MISMATCH", "torch.float32"):
        update_model(tied_model(1).float(), "delta.pop")
    state = tied_model(1).state_dict()
    with fails("UNSUPPORTED", "shares memory"):
        update_model(state | {"2.bias": state["0.bias"]}, "delta.pop")


def test_training_state_may_be_a_delta(trained):
    save_state({"model": tied_model(1).state_dict(), "step": 1}, "1.pop")
    save_state_async({"model": trained.state_dict(), "step": 2}, "2.pop", base="1.pop").result()
    with fails("MISSING_BASE"):
        load_state("2.pop")
    state = load_state("2.pop", base="1.pop")
    assert (save(state["model"]), state["step"]) == (bytes_of(trained), 2)
