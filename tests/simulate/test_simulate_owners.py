"""Handovers and loads, in a game that predicts every car."""

from pitch_game import CLEAN, GAME, LOSSY, Ball, Car, Controls, Rocket, drive, play
from room_game import stage


async def test_two_players_swap_cars_and_the_match_is_then_taken_back(autojump_clock):
    async with stage(drive, game=GAME) as s:
        ann, bob = await s.join(s.host(CLEAN)), await s.join(s.host(LOSSY))
        await s.sleep(1)
        world, (first, second) = s.server.world, s.server.connections
        anns, bobs, ball = first.entity, second.entity, world.spawn(Ball(position=(9, 9)))
        anns.ammo, bobs.ammo = 1, 2
        for conn, car in ((first, bobs), (second, anns)):
            world.set_owner(car, conn)
            conn.follow(car)
        save = world.dump()
        views = await play(bob, 60)
        assert all(len(view.of(Car)) == 2 for view in views)
        assert [car.ammo for car in views[-1].of(Car).values()] == [1, 1000]
        await play(ann, 10, lambda n: Controls(x=1))
        corrections = ann.stats.corrections
        await play(ann, 30, lambda n: Controls(x=1))
        assert ann.me.position > bobs.position > (0, 0) == anns.position
        assert ann.stats.corrections == corrections

        world.despawn(ball)
        await play(ann, 20, lambda n: Controls(fire=n == 0))
        assert world.of(Rocket)
        world.load(save)
        await play(bob, 40)
        for client, car in ((ann, bobs), (bob, anns)):
            assert (sorted(client.view()), client.me) == ([anns.id, bobs.id, ball.id], car)
