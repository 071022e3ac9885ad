"""`of` and `me`, wherever a game is handed entities."""

import pytest
from room_game import Car, Keys, stage, step

import trionet


class Ball(trionet.Entity2D):
    pass


class BeachBall(Ball):
    pass


GAME = trionet.Game(entities=[Car, Ball, BeachBall], input=Keys, step=step)


async def test_every_mapping_of_entities_picks_a_type_in_order_of_id(autojump_clock):
    async with stage(game=GAME) as s:
        world = s.server.world
        balls = world.of(Ball)
        ids = [world.spawn(cls()).id for cls in (Ball, BeachBall, Ball, Ball, BeachBall)]
        world.despawn(world[ids.pop(0)])
        client = await s.join()
        await s.sleep(1)
        frame, conn = await anext(client.frames()), s.conn_of(client)
        assert list(balls) == ids
        for entities in (world, client.view(), client.latest(), frame.entities, conn.rewind()):
            assert [ball.id for ball in entities.of(Ball).values()] == ids
            assert len(entities.of(BeachBall)) == 2
            assert list(entities.of(Car)) == [client.self_id]
            assert client.self_id not in entities.of(Ball)
            with pytest.raises(trionet.UsageError, match="entity class"):
                entities.of("Ball")
        for ball in balls.values():
            world.despawn(world.get(ids[-1], ball))
        assert list(balls) == ids[:1]


async def test_me_is_the_followed_entity_as_drawn(autojump_clock):
    async with stage(game=GAME) as s:
        client = await s.join()
        client.submit(Keys(x=1))
        await s.sleep(1)
        assert client.me == client.view()[client.self_id]
        assert client.me.position > client.latest()[client.self_id].position
        assert s.conn_of(client).input_as(Keys) == Keys(x=1)
        with pytest.raises(trionet.UsageError, match="input is Keys"):
            s.conn_of(client).input_as(Car)
        s.conn_of(client).unfollow()
        await s.sleep(1)
        assert client.me is None
