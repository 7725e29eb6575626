from gameable.core.rules.black_box.encoders import encoded_inputs

__all__ = ["encoded_inputs"]
